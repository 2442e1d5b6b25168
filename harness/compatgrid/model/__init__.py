"""The values that pass from one stage to the next. All are frozen, and none runs or fetches anything."""
