"""What is found only by pooling the rooms of many tests."""
