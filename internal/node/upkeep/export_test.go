package upkeep

// Expire is one pass of retention, with a cutoff that the test chooses.
var Expire = (*Service).expire
