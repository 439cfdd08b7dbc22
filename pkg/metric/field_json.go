package metric

import "encoding/json"

type storedField struct {
	Key  string
	Type Type
	// Bits holds a number exactly, also one that JSON has no word for.
	Bits int64  `json:",omitempty"`
	Text string `json:",omitempty"`
}

// MarshalJSON lets a poll be stored whole. The JSON output has a form of its own.
func (f Field) MarshalJSON() ([]byte, error) {
	return json.Marshal(storedField{f.Key, f.typ, f.num, f.text})
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (f *Field) UnmarshalJSON(data []byte) error {
	var s storedField
	err := json.Unmarshal(data, &s)
	*f = Field{Key: s.Key, text: s.Text, num: s.Bits, typ: s.Type}
	return err
}
