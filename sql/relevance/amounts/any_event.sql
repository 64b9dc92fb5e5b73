-- Any event makes the item relevant.
1
