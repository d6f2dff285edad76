"""Moving data in and out: import, export, backup, restore and encryption."""
