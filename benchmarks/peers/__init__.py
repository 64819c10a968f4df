"""What nextpick is measured beside, each set up as its manual suggests."""
