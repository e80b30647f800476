package protocol

// Command is what the operator has asked for.
type Command int

// The commands that can change a stage.
const (
	Up Command = iota
	Cutover
	Back
	Abort
	Follow
	Baseline
)

// Goal is a command with its options. The options of package migrations say what each means.
type Goal struct {
	Command Command
	// To is the last step that `up` applies, or the step that `baseline` was told to adopt.
	To int
	// Released is the last step whose functions every running application links.
	Released int
	// Deploy says that the command may deploy the stage's stack, and is able to.
	Deploy bool

	Hold, Follow, Leave              bool
	ForeignWriters, NoForeignWriters bool
	NoVerify, Reads                  bool
	WritersStopped, CloseStream      bool
	AcceptLoss, RewritesPending      bool
}
