package sessions

// CreateWithID makes a session without first looking whether one has that ID.
var CreateWithID = (*Service).create

// ReleaseParent is as far as the deletion of a sub-goal has come when its parent is told.
var ReleaseParent = (*Service).releaseParent
