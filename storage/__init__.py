"""What is kept: all SQL, behind one small connection interface."""
