"""Rooms, schools, districts and teachers against others like them."""
