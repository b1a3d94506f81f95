$own_preload = "own preload"
