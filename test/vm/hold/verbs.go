//go:build linux

package main

import (
	"encoding/binary"
	"log"
	"os"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Commands, QP types, QP states and attribute masks of include/uapi/rdma/ib_user_verbs.h.
const (
	cmdGetContext = 0
	cmdAllocPD    = 3
	cmdRegMR      = 9
	cmdCreateCQ   = 18
	cmdCreateQP   = 24
	cmdModifyQP   = 26
	cmdCreateSRQ  = 32

	typeRC = 2
	typeUD = 4

	stateInit = 1
	stateRTR  = 2
	stateRTS  = 3
	stateErr  = 6

	attrState       = 1 << 0
	attrAccessFlags = 1 << 3
	attrPKeyIndex   = 1 << 4
	attrPort        = 1 << 5
	attrQKey        = 1 << 6
	attrSQPSN       = 1 << 16

	accessLocalWrite = 1
)

// verbs speaks the kernel's write interface for verbs. Objects that carry no traffic need no
// more, and this spares the tests cgo and libibverbs. Any failure ends the program.
type verbs struct {
	fd int
	pd uint32
	// response is mapped memory, since the kernel is given its address as a plain number.
	response []byte
}

// open makes a context and a PD.
func (v *verbs) open(device string) {
	var err error
	v.fd, err = unix.Open(deviceFile(device), unix.O_RDWR, 0)
	check(err)
	v.response = allocate(256) // room for the driver's own part of any response
	v.call(cmdGetContext, struct{}{})
	v.pd = v.call(cmdAllocPD, struct{}{})
}

func deviceFile(device string) string {
	files, _ := filepath.Glob("/sys/class/infiniband_verbs/*/ibdev")
	for _, file := range files {
		if text, _ := os.ReadFile(file); string(text) == device+"\n" {
			return "/dev/infiniband/" + filepath.Base(filepath.Dir(file))
		}
	}
	log.Fatalf("no RDMA device %q", device)
	return ""
}

func (v *verbs) createCQ() uint32 {
	return v.call(cmdCreateCQ, struct {
		_               uint64
		Entries, Vector uint32
		Channel, _      int32
	}{Entries: 31, Channel: -1})
}

func (v *verbs) registerMR(size int) {
	start := address(allocate(size))
	v.call(cmdRegMR, struct {
		Start, Length, IOVA uint64
		PD, Access          uint32
	}{start, uint64(size), start, v.pd, accessLocalWrite})
}

func (v *verbs) createSRQ() uint32 {
	return v.call(cmdCreateSRQ, struct {
		_                    uint64
		PD, MaxWR, MaxSGE, _ uint32
	}{PD: v.pd, MaxWR: 1, MaxSGE: 1})
}

func (v *verbs) createQP(qpType uint8, cq uint32, srq *uint32, driverData []byte) uint32 {
	request := struct {
		_                       uint64
		PD, SendCQ, RecvCQ, SRQ uint32
		Limits                  [5]uint32 // work requests and segments each way, inline bytes
		_, Type, HasSRQ, _      uint8
	}{PD: v.pd, SendCQ: cq, RecvCQ: cq, Limits: [5]uint32{1, 1, 1, 1}, Type: qpType}
	if srq != nil {
		request.SRQ, request.HasSRQ = *srq, 1
	}
	return v.call(cmdCreateQP, append(encode(nil, request), driverData...))
}

// modifyQP moves a QP to a state. The attributes in mask are set to zero, but the port to 1.
func (v *verbs) modifyQP(qp uint32, state uint8, mask uint32) {
	v.write(cmdModifyQP, 0, encode(nil, struct {
		_        [64]byte // two paths
		QP, Mask uint32
		_        [24]byte // keys, sequence numbers, peer, access flags
		State    uint8
		_        [7]byte
		Port     uint8
		_        [7]byte
	}{QP: qp, Mask: attrState | mask, State: state, Port: 1}))
}

// call runs a command that has a response, and returns the handle with which that begins.
func (v *verbs) call(command uint32, request any) uint32 {
	v.write(command, len(v.response), encode(encode(nil, address(v.response)), request))
	return binary.NativeEndian.Uint32(v.response)
}

func (v *verbs) write(command uint32, responseSize int, body []byte) {
	const headerSize = 8
	header := encode(nil, struct {
		Command           uint32
		InWords, OutWords uint16
	}{command, uint16(headerSize+len(body)) / 4, uint16(responseSize) / 4})
	if _, err := unix.Write(v.fd, append(header, body...)); err != nil {
		log.Fatalf("verbs command %d: %v", command, err)
	}
}

func encode(to []byte, value any) []byte {
	to, err := binary.Append(to, binary.NativeEndian, value)
	check(err)
	return to
}

func allocate(size int) []byte {
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	check(err)
	return memory
}

func address(memory []byte) uint64 { return uint64(uintptr(unsafe.Pointer(&memory[0]))) }
