package fabric_test

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/rdmastat/rdmastat/internal/host/fabric"
	"github.com/rdmastat/rdmastat/internal/testing/testenv"
)

type ends = map[fabric.GUID]fabric.End

func all(fabric.GUID) bool { return true }

// ibsim numbers adapters and their ports from 0x100000, and switches from 0x200000.
const simulated = `Hca 2 "node1 HCA-1"
[1] "leaf07"[5]
[2] "leaf08"[17]

Hca 1 "node2 HCA-1"
[1] "leaf07"[6]

Switch 40 "leaf07"
[5] "node1 HCA-1"[1]
[6] "node2 HCA-1"[1]
[40] "leaf08"[1]

Switch 40 "leaf08"
[1] "leaf07"[40]
[17] "node1 HCA-1"[2]
`

func TestFilesOfTheRealIbnetdiscover(t *testing.T) {
	ibsim, discover, dir := testenv.Need(t, "ibsim"), testenv.Need(t, "ibnetdiscover"), t.TempDir()
	preload, _ := filepath.Glob("/usr/lib/*/umad2sim/libumad2sim.so")
	if len(preload) == 0 {
		testenv.Skip(t, "libumad2sim.so is missing")
	}
	write := func(name, content string) string {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
		return filepath.Join(dir, name)
	}
	env := append(os.Environ(), fmt.Sprint("IBSIM_SOCKNAME=rdmastat", os.Getpid()))
	sim := exec.CommandContext(t.Context(), ibsim, "-s", "-n", write("net", simulated))
	sim.Env = env
	require.NoError(t, sim.Start())
	t.Cleanup(func() { _ = sim.Wait() })

	renamed := write("renamed", "0x0000000000200000 \"rack 7 (top)\"\n")
	alike := write("alike", "0x0000000000200000 \"Quantum\"\n0x0000000000200001 \"Quantum\"\n")
	for _, tc := range []struct{ args, first, second string }{
		{"", "leaf07", "leaf08"},
		{"--grouping --full", "leaf07", "leaf08"},
		{"--ports", "leaf07", "leaf08"},
		{"--node-name-map " + renamed, "rack 7 (top)", "leaf08"},
		{"--node-name-map " + alike, "Quantum 0x0000000000200000", "Quantum 0x0000000000200001"},
		{"--ports --node-name-map " + alike, "Quantum 0x0000000000200000", "Quantum 0x0000000000200001"},
	} {
		var output []byte
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			cmd := exec.CommandContext(t.Context(), discover, strings.Fields(tc.args)...)
			cmd.Dir, cmd.Env = dir, slices.Concat(env, []string{"LD_PRELOAD=" + preload[0]})
			var err error
			output, err = cmd.Output()
			assert.NoError(c, err)
		}, time.Minute, 20*time.Millisecond)
		want := ends{
			0x100001: {GUID: 0x200000, Name: tc.first, Port: "5"}, 0x100002: {GUID: 0x200001, Name: tc.second, Port: "17"},
		}
		crlf := bytes.ReplaceAll(output, []byte("\n"), []byte("\r\n"))
		utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(crlf) // as PowerShell saves it
		require.NoError(t, err)
		for _, saved := range [][]byte{output, bytes.TrimSpace(output), crlf, utf16} {
			got, err := fabric.Find(bytes.NewReader(saved), func(port fabric.GUID) bool { return port != 0x100004 })
			require.NoError(t, err, tc.args)
			assert.Equal(t, want, got, tc.args)
		}
	}
}

const adapter = "Ca\t1 \"H-0002c90300f9bfa0\"\t\t# \"node1 HCA-1\"\n[1](2c90300f9bfa1) \t"

func TestWhatTheSimulatorLacks(t *testing.T) {
	for line, want := range map[string]fabric.End{
		`"S-0008f10400411f56"[13][ext 7]		# lid 3 lmc 0 "ISR9288 line 2" lid 9 4xQDR`:       {GUID: 0x8f10400411f56, Name: "ISR9288 line 2", Port: "13 (ext 7)"},
		`"H-0002c90300000010"[2] (2c90300000012) 		# lid 1 lmc 0 "node2 HCA-1" lid 2 4xEDR`: {GUID: 0x2c90300000010, Name: "node2 HCA-1", Port: "2"},
		`"S-00000000000000a1"[5]		# lid 3 lmc 0 "MF0;a "b" # [c]:MQM9700/U1" lid 9 4xNDR`:   {GUID: 0xa1, Name: `MF0;a "b" # [c]:MQM9700/U1`, Port: "5"},
		`"S-00000000000000a1"[5]		# lid 3 lmc 0 "" lid 9 4xNDR`:                             {GUID: 0xa1, Name: "0x00000000000000a1", Port: "5"},
		`"S-00000000000000a1"[5]`: {GUID: 0xa1, Name: "0x00000000000000a1", Port: "5"},
	} {
		got, err := fabric.Find(strings.NewReader(adapter+line+"\n"), all)
		require.NoError(t, err)
		assert.Equal(t, ends{0x2c90300f9bfa1: want}, got)
	}
}

func TestAFileThatIsBeingWrittenGivesNoWrongEnd(t *testing.T) {
	file := adapter + "\"S-00000000000000a1\"[15]\t\t# lid 3 lmc 0 \"leaf07\" lid 9 4xNDR\n"
	for cut := range len(file) {
		if got, _ := fabric.Find(strings.NewReader(file[:cut]), all); len(got) > 0 {
			assert.Equal(t, ends{0x2c90300f9bfa1: {GUID: 0xa1, Name: "leaf07", Port: "15"}}, got, cut)
		}
	}
}

func TestAMangledLineIsNamed(t *testing.T) {
	const line = "CA     7  1 0x0002c90300f9bfa1 4x NDR - SW     2  5 0x0002c90200423e70 ( 'node1 HCA-1' - 'leaf07' )"
	for file, want := range map[string]string{
		line + "\r" + line + "\r":                               "line 1: its lines end in a bare carriage return",
		line + "\n" + strings.ReplaceAll(line, "'", "’") + "\n": "line 2: the port 0x0002c90300f9bfa1",
	} {
		_, err := fabric.Find(strings.NewReader(file), all)
		assert.ErrorContains(t, err, want)
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	for _, file := range []string{"", "ibwarn: mad_rpc_open_port: can't open UMAD port\n", strings.Repeat("\x00", 1<<20)} {
		_, err := fabric.Find(strings.NewReader(file), all)
		assert.ErrorIs(t, err, fabric.ErrFormat)
	}
}

// large has 50,000 adapters on 1,563 leaves, each with as many uplinks.
func large() []byte {
	const ports, perLeaf = 50_000, 32
	var switches, adapters bytes.Buffer
	for i := range ports {
		leaf, port := 0x200000+i/perLeaf, i%perLeaf+1
		if port == 1 {
			fmt.Fprintf(&switches, "\nswitchguid=%#x\nSwitch\t64 \"S-%016[1]x\"\t\t# \"leaf%[1]x\" base port 0 lid 1 lmc 0\n", leaf)
		}
		fmt.Fprintf(&switches, "[%d]\t\"H-%016x\"[1](%[2]x) \t\t# \"node%[2]d HCA-1\" lid 7 4xNDR\n", port, i+1)
		fmt.Fprintf(&switches, "[%d]\t\"S-%016x\"[1]\t\t# \"spine%[1]d\" lid 7 4xNDR\n", port+perLeaf, port)
		fmt.Fprintf(&adapters, "\nvendid=0x2c9\ndevid=0x1021\nsysimgguid=%#x\ncaguid=%#[1]x\nCa\t1 \"H-%016[1]x\"\t\t# \"node%[1]d HCA-1\"\n", i+1)
		fmt.Fprintf(&adapters, "[1](%x) \t\"S-%016x\"[%d]\t\t# lid 7 lmc 0 \"leaf%[2]x\" lid 1 4xNDR\n", i+1, leaf, port)
	}
	return append(switches.Bytes(), adapters.Bytes()...)
}

func lastEight(port fabric.GUID) bool { return port > 49_992 }

func TestALargeFabricTakesLittleMemory(t *testing.T) {
	file := large()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	got, err := fabric.Find(bytes.NewReader(file), lastEight)
	runtime.ReadMemStats(&after)
	require.NoError(t, err)
	assert.Len(t, got, 8)
	assert.Equal(t, fabric.End{GUID: 0x20061a, Name: "leaf20061a", Port: "16"}, got[50_000])
	assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(4<<20), "of a file of %d bytes", len(file))
}

func BenchmarkFindAmong50000Ports(b *testing.B) {
	file := large()
	b.SetBytes(int64(len(file)))
	b.ReportAllocs()
	for b.Loop() {
		_, err := fabric.Find(bytes.NewReader(file), lastEight)
		require.NoError(b, err)
	}
}

func FuzzFind(f *testing.F) {
	f.Add("Switch\t40 \"S-00000000000000a1\"\t\t# \"leaf07\" base port 0\n" + adapter + "\"S-00000000000000a1\"[5][ext 3]\t\t# lid 3 lmc 0 \"leaf07\" lid 9 4xNDR\n")
	f.Add("SW 0 5 0x00a1 4x SDR - CA 0 1 0x01 ( 'leaf07' - 'node1' )\nCA 0 1 0x01 4x SDR - SW 0 5 0x00a1 ( 'node1' - 'leaf07' )\n")
	f.Fuzz(func(t *testing.T, file string) {
		got, _ := fabric.Find(strings.NewReader(file), func(port fabric.GUID) bool { return port%2 == 1 })
		for port, end := range got {
			require.EqualValues(t, 1, port%2)
			require.NotZero(t, end.GUID)
			require.True(t, end.Name != "" && len(end.Name) < 300, end.Name)
			require.Regexp(t, `^\d{1,3}( \(ext \d+\))?$`, end.Port)
		}
	})
}
