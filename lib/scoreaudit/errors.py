"""The errors that a user can mend."""


class InputError(Exception):
    """Bad input or settings. The message names the file, place, cause and remedy, never a student's id or answers."""


class WarehouseBusy(Exception):
    """Another run is writing to the warehouse."""


class SetupError(Exception):
    """Java, Spark or Delta is missing. The message says what to install."""
