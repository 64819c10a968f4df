"""What the commands share: flags, log arguments and display."""
