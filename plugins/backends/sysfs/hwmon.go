package sysfs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"syscall"

	"github.com/rdmastat/rdmastat/internal/host/vendors"
	"github.com/rdmastat/rdmastat/internal/node"
	"github.com/rdmastat/rdmastat/pkg/collector"
	"github.com/rdmastat/rdmastat/pkg/kernel"
	"github.com/rdmastat/rdmastat/pkg/metric"
	"github.com/rdmastat/rdmastat/plugins/backends/internal/card"
)

const sensorTag = "sensor"

var (
	sensorMeasurement = &metric.Measurement{
		Name:  "rdma_sensor",
		Kind:  metric.Gauge,
		About: "One point per device and temperature sensor, under the driver's label or else as `temp1` and so on.",
		Tags:  []string{sensorTag},
		Label: func(p metric.Point) string { return p.Tag(sensorTag) },
	}
	temperatureField = sensorMeasurement.Float("temperature_celsius", "°C", "hwmon `temp*_input`",
		"The sensor's temperature.", metric.Temperature)
	criticalField = sensorMeasurement.Float("critical_celsius", "°C", "hwmon `temp*_crit`",
		"The card's own threshold for a critical temperature.", metric.TemperatureAlarm)
	warningField = sensorMeasurement.Float("warning_celsius", "°C", "hwmon `temp*_crit` of an mlx5 module",
		"The temperature above which the module warns.", metric.TemperatureWarning)
)

// maxSensors bounds the firmware commands of a reading. mlx5 can have 65, and has a handful.
const maxSensors = 128

var (
	errNoTemperature  = errors.New("has no temperature, as in a cage that is empty or has a passive cable")
	errTooManySensors = fmt.Errorf("has more than %d sensors", maxSensors)
)

// sensors reads a PCI function's hwmon. It lists that each time, since mlx5 adds it after the RDMA device.
type sensors struct {
	host      kernel.Host
	directory string
	// modules begins the labels of the sensors whose limit is a warning, unless it is empty.
	modules string
	// byChannel keeps what is known of failing files, by a path such as .../hwmon3/temp1.
	byChannel map[string]*sensor
	buf       [maxValueLen]byte
	meter     meter
}

type sensor struct{ label, input, critical file }

func newSensors(host kernel.Host, dev *collector.Device) *sensors {
	modules := vendors.Lookup(dev.Driver).ModuleSensors
	return &sensors{host: host, directory: dev.Path + "/device/hwmon", modules: modules, meter: meter{host: host}}
}

func (s *sensors) read(ctx context.Context, r *collector.Report) error {
	p := pass{ctx: ctx, report: r, now: s.host.Uptime(), buf: &s.buf, port: collector.NoPort}
	channels := s.channels(r)
	if len(channels) > maxSensors {
		r.Unreadable(s.directory, errTooManySensors)
		return nil
	}
	earlier, named := s.byChannel, map[string]int{}
	s.byChannel = map[string]*sensor{}
	for _, channel := range channels {
		files := cmp.Or(earlier[channel], newSensor(s.host, channel))
		s.byChannel[channel] = files
		if name, ok := files.name(p, path.Base(channel)); ok {
			if named[name]++; named[name] > 1 {
				name = fmt.Sprint(name, "_", named[name])
			}
			limit := criticalField
			if s.modules != "" && strings.HasPrefix(name, s.modules) {
				limit = warningField
			}
			files.read(s.meter.start(p), name, limit)
			s.meter.stop(p)
		}
		files.close()
	}
	return nil
}

func (s *sensors) channels(r *collector.Report) (channels []string) {
	list := func(directory string) []kernel.Entry {
		entries, err := s.host.ReadDir(directory)
		if !errors.Is(err, fs.ErrNotExist) {
			r.Unreadable(directory, err)
		}
		return entries
	}
	for _, chip := range list(s.directory) {
		directory := s.directory + "/" + chip.Name
		for _, entry := range list(directory) {
			if channel, ok := strings.CutSuffix(entry.Name, "_input"); ok && strings.HasPrefix(channel, "temp") {
				channels = append(channels, directory+"/"+channel)
			}
		}
	}
	return channels
}

func newSensor(host kernel.Host, channel string) *sensor {
	return &sensor{
		label:    newFile(host, channel+"_label"),
		input:    newFile(host, channel+"_input"),
		critical: newFile(host, channel+"_crit"),
	}
}

// name gives none for a label that cannot be read, rather than start another series.
func (s *sensor) name(p pass, channel string) (string, bool) {
	label, err := value(p, &s.label, func(text []byte) (string, error) { return metric.Clean(string(text)), nil })
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		p.report.Unreadable(s.label.path, err)
		return "", false
	}
	return cmp.Or(label, channel), true
}

func (s *sensor) read(p pass, name string, limit metric.FloatField) {
	celsius, err := value(p, &s.input, parseTemperature)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return
	// ENODATA is hwmon's word for it. mlx5 gives exactly 0, at which no running part is.
	case errors.Is(err, syscall.ENODATA) || err == nil && celsius == 0:
		p.report.Notice(hwmonReading+" sensor "+name, errNoTemperature)
		return
	case err != nil:
		p.report.Unreadable(s.input.path, err)
		return
	}
	fields := []metric.Field{temperatureField.Of(celsius)}
	// A limit of 0 is one that was never set, and would put every temperature above it.
	if critical, ok := read(p, &s.critical, parseTemperature); ok && critical > 0 {
		fields = append(fields, limit.Of(critical))
	}
	p.report.Add(collector.NoPort, sensorMeasurement.Point([]metric.Tag{{Key: sensorTag, Value: name}}, fields...))
}

// close keeps no descriptor for the minute until the next reading.
func (s *sensor) close() {
	s.label.handle.Close()
	s.input.handle.Close()
	s.critical.handle.Close()
}

// parseTemperature reads thousandths of a degree. It refuses what no card survives, such as the
// 255 °C of a register that is all ones.
func parseTemperature(text []byte) (celsius float64, err error) {
	const coldest, hottest = -60_000, 200_000
	n, err := strconv.Atoi(string(text))
	if err != nil || n < coldest || n > hottest {
		return 0, malformed(text, "a temperature")
	}
	return float64(n) / 1000, nil
}

func explainSensors(d *node.Device) []collector.Gap {
	if d.Gave(sensorMeasurement.Name) || card.Troubled(d, hwmonReading) {
		return nil
	}
	return []collector.Gap{{
		Code:   collector.CodeUnsupported,
		What:   "rdma_sensor: the driver has no hwmon for this function",
		Remedy: "a newer kernel may have one; mlx5 and ice have it in Linux 6.12, and not in 6.1",
	}}
}
