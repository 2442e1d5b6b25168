"""`downstream`: runs each dependent's own tests with a baseline release and with a candidate, and compares them."""
