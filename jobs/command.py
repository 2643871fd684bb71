"""Any command, such as `seal` or `report`, for spark-submit."""

from scoreaudit.cli import main

if __name__ == "__main__":
    main()
