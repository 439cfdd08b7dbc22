package health

import "encoding/json"

// Succeed has a new engine go on from an earlier one, through the state file's JSON but without a disk.
func (e *Engine) Succeed(earlier *Engine) error {
	content, err := json.Marshal(earlier.snapshot())
	if err != nil {
		return err
	}
	return json.Unmarshal(content, &e.inherited)
}
