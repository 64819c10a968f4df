"""The local broker, and the files that deploy and watch nextpick."""
