COORDINATES
TAKE_INDEX(c1)
FINISH(x_load(x_at(c0, index, c2)))
