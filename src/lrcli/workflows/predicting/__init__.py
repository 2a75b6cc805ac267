"""What predict makes of a block of rows, and the rows of a grid."""
