"""Every limit on input and on a user's state. docs/records.md says what happens past each."""

RECORD_BYTES = 512 * 1024
BATCH_BYTES = 32 * 2**20  # Of one Kafka batch, uncompressed.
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
JOURNAL_EVENTS = 8192
LONGEST_JOURNAL = 100_000  # That a setting can ask for.
CONTROLS = 1024  # Of each kind that can lapse: dismissed, added, unhidden and unpinned items.
REMOVED = 4096
OFFERED_DAYS = 7
RETRY_SECONDS = 60  # Copies of an event with an id can differ in time by this much.

EARLIEST_TIME = 946_684_800  # 2000-01-01. Earlier ones come from clocks that were never set.
SECONDS_AHEAD = 86_400
