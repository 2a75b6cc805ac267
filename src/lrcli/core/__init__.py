"""The mathematics. Arrays in, arrays out: nothing here knows of files, columns or flags."""
