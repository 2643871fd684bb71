"""One module for each kind of page. Each hands a template only what may be shown."""
