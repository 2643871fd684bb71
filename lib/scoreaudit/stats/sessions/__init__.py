"""Help given during a sitting, on items of any type, from a form or a bank."""
