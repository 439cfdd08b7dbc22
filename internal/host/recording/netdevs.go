package recording

import (
	"slices"

	"github.com/rdmastat/rdmastat/pkg/kernel"
)

// WatchNetdevs implements [kernel.Host].
func (r *Recorder) WatchNetdevs() (kernel.NetdevWatch, error) {
	watch, err := r.host.WatchNetdevs()
	if err != nil {
		return nil, err
	}
	return recordedWatch{watch, r}, nil
}

type recordedWatch struct {
	kernel.NetdevWatch
	recorder *Recorder
}

func (w recordedWatch) Take() kernel.NetdevNews {
	note := w.recorder.note()
	news := w.NetdevWatch.Take()
	note(func(f *frame) { f.Netdevs = cloneNews(news) })
	return news
}

// WatchNetdevs implements [kernel.Host].
func (p *Player) WatchNetdevs() (kernel.NetdevWatch, error) { return playedWatch{p}, nil }

type playedWatch struct{ player *Player }

func (w playedWatch) Take() kernel.NetdevNews { return cloneNews(w.player.current.Load().Netdevs) }
func (playedWatch) Close()                    {}

func cloneNews(news kernel.NetdevNews) kernel.NetdevNews {
	news.Carriers = slices.Clone(news.Carriers)
	return news
}
