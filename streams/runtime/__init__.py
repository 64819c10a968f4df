"""The parts that plug in beneath Faust. All contact with Faust's internals is here."""
