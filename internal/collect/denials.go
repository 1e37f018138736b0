package collect

import (
	"slices"
	"time"

	"github.com/podlinger/podlinger/apparmor"
	"github.com/podlinger/podlinger/internal/auditlog"
	"github.com/podlinger/podlinger/internal/bounded"
	"github.com/podlinger/podlinger/internal/look"
	"github.com/podlinger/podlinger/internal/text"
	"github.com/podlinger/podlinger/report"
)

// A kind of denial is remembered for an hour after its last record.
const (
	keepDenials = time.Hour
	maxDenials  = 256
)

const maxUnseen = 4096

type denials struct {
	reader *auditlog.Reader
	// unseen belongs to the read under way. It keeps what one that was given up on returns.
	unseen []apparmor.Denial
	read   bool // the past has been read
	kinds  []look.Denial
}

func newDenials(options Options) denials {
	return denials{reader: auditlog.NewReader(func() string { return options.Host.Path(options.AuditLog) })}
}

// readDenials counts the new records of denied signals, and asks the kernel
// whether each kind would still be refused.
func (p *pass) readDenials() error {
	if source := p.look.Source(look.SourceAppArmor); source.Status == report.SourceNotApplicable {
		return notApplicable(source.Message)
	}
	d := &p.denials
	records, err := bounded.One(p.patient, "audit log", func() ([]apparmor.Denial, error) {
		records, err := d.reader.Read()
		d.unseen = append(d.unseen[max(0, len(d.unseen)-maxUnseen):], records...)
		return d.unseen, err
	})
	if err != nil {
		return err
	}
	d.unseen = nil
	d.kinds = slices.DeleteFunc(d.kinds, func(kind look.Denial) bool { return p.look.At-kind.Last > keepDenials })
	for i := range d.kinds {
		d.kinds[i].Count = 0
	}
	for _, record := range records {
		p.count(record)
	}
	d.read = true
	for i := range d.kinds {
		if err == nil && p.look.OK(look.SourceAppArmor) {
			err = p.recheck(&d.kinds[i])
		}
	}
	p.look.Denials = slices.Clone(d.kinds)
	return err
}

func (p *pass) count(record apparmor.Denial) {
	d, at := &p.denials, p.look.At
	if !record.Time.IsZero() {
		at = min(at, p.Clock.Convert(record.Time))
	}
	kind := look.Denial{Signal: record.Signal, ContainerID: p.sender(record.PID, at), First: at,
		Refusal: look.Refusal{Profile: text.Clean(record.Profile), Access: record.Access, Peer: cleanLabel(record.Peer)}}
	i := slices.IndexFunc(d.kinds, func(other look.Denial) bool {
		other.Refusal.File = ""
		return other.Refusal == kind.Refusal && other.Signal == kind.Signal && other.ContainerID == kind.ContainerID
	})
	if i < 0 {
		if len(d.kinds) == maxDenials {
			return
		}
		i, d.kinds = len(d.kinds), append(d.kinds, kind)
	}
	if d.kinds[i].Last = max(d.kinds[i].Last, at); d.read {
		d.kinds[i].Count++
	}
}

// sender returns the container of the process that had a PID at a given time.
func (p *pass) sender(pid int, at look.Time) string {
	if process := p.table.byPID[pid]; process != nil && process.Start <= at+time.Second {
		return process.place.ContainerID
	}
	return p.sampler.containerOf(pid)
}

func (p *pass) recheck(kind *look.Denial) error {
	mended, err := p.guard.mended(kind.Refusal, kind.Signal)
	if err != nil {
		return err
	}
	if kind.Mended = mended; !mended {
		kind.Refusal.File = p.profileFile(kind.Refusal.Profile)
	}
	return nil
}
