COORDINATES
TAKE_INDEX(ENTRY)
FINISH(x_load(x_at(c0, index, c2)))
