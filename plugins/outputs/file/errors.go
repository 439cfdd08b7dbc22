package file

import "github.com/rdmastat/rdmastat/plugins/outputs"

// ErrStdoutClosed says that whoever read standard output has gone. It matches [outputs.ErrReaderGone].
var ErrStdoutClosed error = &rewordedError{outputs.ErrReaderGone, "standard output is closed"}

// ErrOthersWritten comes with the failure of only some of an output's files. It matches [outputs.ErrPartial].
var ErrOthersWritten error = &rewordedError{outputs.ErrPartial, "the other files were written"}

// rewordedError is an error of any output, in the words of this one.
type rewordedError struct {
	general error
	text    string
}

func (e *rewordedError) Error() string { return e.text }

func (e *rewordedError) Unwrap() error { return e.general }
