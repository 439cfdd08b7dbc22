//go:build linux

package main

import (
	"log"
	"os"
	"testing"

	"github.com/rdmastat/rdmastat/internal/testing/testenv/guest"
)

func stage(devices, vics int, cards []guest.CardOptions) {
	var t noTest
	guest.RXE(t, devices)
	for _, card := range cards {
		guest.AddCard(t, card)
	}
	if vics > 0 {
		guest.USNIC(t, vics)
	}
}

// noTest lets package guest stage outside a test: a failure ends the program, and nothing is undone.
type noTest struct{ testing.TB }

func (noTest) Name() string                      { return "vm" }
func (noTest) Helper()                           {}
func (noTest) Cleanup(func())                    {}
func (noTest) Errorf(format string, args ...any) { log.Printf(format, args...) }
func (noTest) FailNow()                          { os.Exit(1) }
