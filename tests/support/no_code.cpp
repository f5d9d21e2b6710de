// A target needs a source, even where it only precompiles headers.
