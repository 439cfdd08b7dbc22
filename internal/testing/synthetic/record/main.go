// Command record writes the synthetic recording to standard output.
package main

import (
	"context"
	"errors"
	"log"
	"os"

	"github.com/rdmastat/rdmastat/internal/testing/synthetic"
)

func main() {
	folder, err := os.MkdirTemp("", "synthetic")
	if err == nil {
		err = errors.Join(synthetic.Record(context.Background(), folder, os.Stdout), os.RemoveAll(folder))
	}
	if err != nil {
		log.Fatal(err)
	}
}
