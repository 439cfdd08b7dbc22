// Command generate writes the Grafana dashboards into the folder that it is given.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generate FOLDER")
	}
	files, err := generate()
	if err != nil {
		log.Fatal(err)
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(os.Args[1], name), text, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}

// generate returns each dashboard by the name of its file.
func generate() (map[string][]byte, error) {
	files := map[string][]byte{}
	for _, db := range []database{influxDB, prometheus} {
		for _, b := range []board{fleetBoard(db), hostBoard(db)} {
			built, err := b.build(db)
			if err != nil {
				return nil, fmt.Errorf("building %s: %w", b.uid, err)
			}
			text, err := json.MarshalIndent(built, "", "  ")
			if err != nil {
				return nil, fmt.Errorf("encoding %s: %w", b.uid, err)
			}
			files[b.uid+".json"] = append(text, '\n')
		}
	}
	return files, nil
}
