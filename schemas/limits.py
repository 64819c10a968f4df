"""Every limit on input and on a user's state. docs/records.md says what happens past each."""

RECORD_BYTES = 512 * 1024
NESTING = 32
ID_LENGTH = 256
DOMAIN_LENGTH = 64
ARRAY_LENGTH = 1000
LIST_LENGTH = 100
SIGNALS = 8
SIGNAL_NAME_LENGTH = 64

DOMAINS = 16
ITEMS = 1024
HIDDEN = 1024
PLACES = 1024
REMEMBERED_EVENTS = 256
REMEMBERED_IN_DISORDER = 4096

EARLIEST_TIME = 946_684_800  # 2000-01-01. Earlier ones come from clocks that were never set.
SECONDS_AHEAD = 86_400
