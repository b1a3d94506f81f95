globalThis.ownPreload = "own preload";
