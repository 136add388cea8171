"""What the generator leaves out, because Weir does not get it right yet."""

import os

OFF = os.environ.get("WEIR_WITHOUT", "volatile,quirks").split(",")
