"""One user: their events, their controls, and the models derived from them."""
