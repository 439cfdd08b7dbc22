package influxdb

import (
	"errors"
	"fmt"
	"log/slog"
	"net/url"

	"github.com/rdmastat/rdmastat/plugins/outputs"
)

// api is what the versions do differently.
type api struct {
	// majors are the versions of InfluxDB that the output is for, its own first.
	majors    []int
	writePath string
	query     url.Values
	username  string // 1.x only
	secret    secret
	// tokenScheme goes before the secret in the Authorization header. 1.x has none.
	tokenScheme string
	// create is the database to create when the server lacks it, if any.
	create string
	// The remedies for a refused login and for an unknown destination.
	fixLogin, fixTarget string
}

// newV1 returns a sender for InfluxDB 1.x. It does not connect yet.
func newV1(cfg v1Config, log *slog.Logger) (outputs.Sender, error) {
	password, err := newSecret("password", cfg.Password, cfg.PasswordFile)
	if cfg.Database == "" {
		err = errors.Join(errors.New("database: is empty; name the database to write to"), err)
	}
	a := api{
		majors:    []int{1},
		writePath: "write",
		query:     url.Values{"db": {cfg.Database}},
		username:  cfg.Username,
		secret:    password,
		fixLogin:  fmt.Sprintf("check username and password, and that the user may write to %q", cfg.Database),
		fixTarget: "check urls, database and retention_policy, or create what is missing on the server",
	}
	if cfg.RetentionPolicy != "" {
		a.query.Set("rp", cfg.RetentionPolicy)
	}
	if !cfg.SkipDatabaseCreation {
		a.create = cfg.Database
	}
	return newSender(a, cfg.httpConfig, err, log)
}

// newV2 returns a sender for InfluxDB 2.x, Cloud and 3. It does not connect yet.
func newV2(cfg v2Config, log *slog.Logger) (outputs.Sender, error) {
	token, err := newSecret("token", cfg.Token, cfg.TokenFile)
	if cfg.Bucket == "" {
		err = errors.Join(errors.New("bucket: is required; name the bucket, or on InfluxDB 3 the database"), err)
	}
	return newSender(api{
		majors:      []int{2, 3},
		writePath:   "api/v2/write",
		query:       url.Values{"org": {cfg.Organization}, "bucket": {cfg.Bucket}},
		secret:      token,
		tokenScheme: "Token",
		fixLogin:    fmt.Sprintf("check the token, and that it may write to %q", cfg.Bucket),
		fixTarget:   "check urls, organization and bucket, or create the bucket on the server",
	}, cfg.httpConfig, err, log)
}

// newV3 returns a sender for InfluxDB 3 Core and Enterprise. It does not connect yet.
func newV3(cfg v3Config, log *slog.Logger) (outputs.Sender, error) {
	token, err := newSecret("token", cfg.Token, cfg.TokenFile)
	if cfg.Database == "" {
		err = errors.Join(errors.New("database: is required; name the database to write to"), err)
	}
	// Without a precision the server guesses one from each timestamp.
	query := url.Values{"db": {cfg.Database}, "precision": {"nanosecond"}}
	if !cfg.Sync {
		query.Set("no_sync", "true")
	}
	return newSender(api{
		majors:      []int{3},
		writePath:   "api/v3/write_lp",
		query:       query,
		secret:      token,
		tokenScheme: "Bearer",
		fixLogin:    fmt.Sprintf("check the token, and that it may write to %q", cfg.Database),
		fixTarget:   "check urls and database; InfluxDB 2.x and Cloud need [[outputs.influxdb_v2]] instead",
	}, cfg.httpConfig, err, log)
}
