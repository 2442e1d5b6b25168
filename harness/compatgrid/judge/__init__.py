"""Every rule that gives a cell its status, as pure functions."""
