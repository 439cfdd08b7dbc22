package fakehost

import (
	"fmt"
	"strings"
	"syscall"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// Answer is a staged kernel's side of one netlink command.
type Answer func(kernel.Query) (replies [][]byte, err error)

type command struct {
	family string
	number uint16
}

// SetAnswer stages a netlink command. Any other answers EOPNOTSUPP.
func (h *Host) SetAnswer(family string, number uint16, answer Answer) {
	h.locked(func() { h.answers[command{family, number}] = answer })
}

// Query implements [kernel.Host]. Its calls are spelled "query FAMILY COMMAND NETDEV".
func (h *Host) Query(q kernel.Query) ([][]byte, error) {
	if err := h.call(strings.TrimSpace(fmt.Sprintln("query", q.Family, q.Command, q.Netdev))); err != nil {
		return nil, err
	}
	var answer Answer
	h.locked(func() { answer = h.answers[command{q.Family, q.Command}] })
	if answer == nil {
		return nil, syscall.EOPNOTSUPP
	}
	return answer(q)
}
