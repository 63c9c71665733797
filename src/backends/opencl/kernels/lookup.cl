COORDINATES
FINISH(table_load(table_at(x_load(HERE))))
