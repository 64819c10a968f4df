"""All users at once, from and to the changelog: export, backup, restore and catching up."""
