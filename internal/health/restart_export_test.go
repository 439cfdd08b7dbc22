package health

import (
	"bytes"
	"encoding/json"
)

// Succeed has a new engine go on from an earlier one, through a state file's bytes but without a disk.
func (e *Engine) Succeed(earlier *Engine) error {
	content, err := json.Marshal(earlier.snapshot())
	if err == nil {
		e.inherited, err = unpack(bytes.NewReader(pack(content)))
	}
	return err
}
