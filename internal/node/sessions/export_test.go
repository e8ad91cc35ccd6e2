package sessions

// CreateWithID makes a session without first looking whether one has that ID.
var CreateWithID = (*Service).create
