package top

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/clipperhouse/displaywidth"
	"github.com/gdamore/tcell/v3"
	"github.com/gdamore/tcell/v3/color"

	"github.com/rdmastat/rdmastat/internal/cli/figure"
)

// ErrNoScreen says that the terminal cannot be used. Nothing has been polled then.
var ErrNoScreen = errors.New("cannot use the terminal")

// Show takes over the terminal until the user quits or ctx ends. The last poll of a recording stays.
func Show(ctx context.Context, src Source) error {
	screen, err := tcell.NewScreen()
	if err == nil {
		err = screen.Init()
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrNoScreen, err)
	}
	defer screen.Fini()
	for i, bar := range []rune(figure.Bars) {
		screen.RegisterRuneFallback(bar, figure.PlainBars[i:i+1])
	}

	// Polls run beside the screen, so that a device that hangs does not freeze the keys.
	ctx, cancel := context.WithCancel(ctx)
	frames, done := make(chan *frame), make(chan struct{})
	var pollErr error
	go func() {
		defer close(done)
		defer close(frames)
		pollErr = src.run(ctx, func(f *frame) bool {
			select {
			case frames <- f:
			case <-ctx.Done():
			}
			return true
		})
	}()
	err = interact(ctx, screen, newView(src), frames)
	cancel()
	<-done
	return errors.Join(err, pollErr)
}

func interact(ctx context.Context, screen tcell.Screen, v *view, frames <-chan *frame) error {
	// See https://no-color.org. Bold and reverse are not colours, and keep trouble visible.
	colored := os.Getenv("NO_COLOR") == ""
	for {
		paint(screen, v.lines(screen.Size()), colored)
		// A recording waits out a pause, while a live host is polled on, to keep its graphs whole.
		next := frames
		if v.ended || v.paused && v.source.Polls > 0 {
			next = nil
		}
		select {
		case <-ctx.Done():
			return nil
		case f, ok := <-next:
			v.ended = !ok
			if ok {
				v.take(f)
			} else if v.source.Polls == 0 {
				return nil
			}
		case event := <-screen.EventQ():
			switch event := event.(type) {
			case *tcell.EventError:
				return fmt.Errorf("terminal: %w", event)
			case *tcell.EventResize:
				screen.Sync()
			case *tcell.EventKey:
				if event.Key() == tcell.KeyCtrlL {
					screen.Sync()
				} else if !v.press(event) {
					return nil
				}
			}
		}
	}
}

func paint(screen tcell.Screen, lines []line, colored bool) {
	screen.Clear()
	width, _ := screen.Size()
	for y, l := range lines {
		x := 0
		for _, s := range l.spans {
			style := s.tone.style(colored)
			if l.selected {
				// Reversed, a graph would read upside down.
				style = style.Reverse(x == 0)
			}
			screen.PutStrStyled(x, y, s.text, style)
			// A number that is cut reads as another, so a line that goes on says so.
			if shown := strings.TrimRight(s.text, " "); shown != "" && x+displaywidth.String(shown) > width {
				screen.PutStrStyled(width-1, y, ">", faint.style(colored))
			}
			x += displaywidth.String(s.text)
		}
	}
	screen.Show()
}

// style uses only the basic colours, which the user's theme keeps readable.
func (t tone) style(colored bool) tcell.Style {
	bold := t == warning || t == alarm || t == paused || t == heading || t == banner
	style := tcell.StyleDefault.Dim(t == faint).Reverse(t == banner).Bold(bold)
	if !colored {
		return style
	}
	return style.Foreground([...]color.Color{
		good: color.Green, warning: color.Olive, alarm: color.Maroon, paused: color.Purple, received: color.Teal,
		sent: color.Green, banner: color.Olive,
	}[t])
}
