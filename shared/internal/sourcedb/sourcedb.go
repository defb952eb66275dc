// Package sourcedb opens a PostgreSQL, MySQL or MariaDB URL, and keeps its password out of errors.
package sourcedb

import (
	"cmp"
	"database/sql"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"pintail/shared/cdc"
)

const connectTimeout = 15 * time.Second

// DB is a pool that has yet to connect. Its errors may hold the password, so they are shown through Redact.
type DB struct {
	*sql.DB
	// Postgres is false for MySQL and MariaDB.
	Postgres bool
	// Database may be empty for MySQL and MariaDB, whose pool selects none.
	Host, Port, User, Database string
	// TLS is the URL's sslmode or tls option, if it has one.
	TLS string

	password string
}

// Open reads a postgres://, postgresql://, mysql:// or mariadb:// URL. PostgreSQL shows application in pg_stat_activity.
func Open(address, application string) (*DB, error) {
	// A parser's error quotes the URL, password included, so every failure gets this one message. An @ after the host is
	// refused too: it means that the password has an unescaped /, ? or #, and part of it would be shown as a host or a database.
	invalid := cdc.Stop("the source URL is not valid; write postgres://USER:PASSWORD@HOST:PORT/DATABASE or mysql://USER:PASSWORD@HOST:PORT, " +
		"percent-encode any of :/?#@%% in the login, and check the options and the files that they name")
	location, err := url.Parse(address)
	if err != nil || strings.Contains(location.EscapedPath()+location.RawQuery+location.Fragment, "@") {
		return nil, invalid
	}
	var db *DB
	switch location.Scheme {
	case "postgres", "postgresql":
		db, err = openPostgres(location, application)
	case "mysql", "mariadb":
		db, err = openMySQL(location)
	}
	if db == nil || err != nil {
		return nil, invalid
	}
	return db, nil
}

// Redact returns the text of a driver's error without the password. The error's chain may hold it too, so it is not to be wrapped.
func (db *DB) Redact(err error) string {
	if db.password == "" {
		return err.Error()
	}
	return strings.ReplaceAll(err.Error(), db.password, "***")
}

func openPostgres(location *url.URL, application string) (*DB, error) {
	settings, err := pgx.ParseConfig(location.String())
	if err != nil {
		return nil, err
	}
	settings.ConnectTimeout = cmp.Or(settings.ConnectTimeout, connectTimeout)
	settings.DefaultQueryExecMode = pgx.QueryExecModeExec // a pooler may not keep prepared statements
	settings.RuntimeParams["application_name"] = cmp.Or(settings.RuntimeParams["application_name"], application)
	return &DB{
		DB: stdlib.OpenDB(*settings), Postgres: true, Host: settings.Host, Port: strconv.Itoa(int(settings.Port)), User: settings.User,
		Database: cmp.Or(settings.Database, settings.User), TLS: location.Query().Get("sslmode"), password: settings.Password,
	}, nil
}

func openMySQL(location *url.URL) (*DB, error) {
	settings, options := mysql.NewConfig(), location.Query()
	db := &DB{
		Host: location.Hostname(), Port: cmp.Or(location.Port(), "3306"), User: location.User.Username(),
		Database: strings.TrimPrefix(location.Path, "/"), TLS: options.Get("tls"),
	}
	db.password, _ = location.User.Password()
	settings.User, settings.Passwd = db.User, db.password
	settings.Net, settings.Addr = "tcp", net.JoinHostPort(db.Host, db.Port)
	settings.TLSConfig = cmp.Or(db.TLS, "preferred")
	settings.Timeout, settings.InterpolateParams, settings.Logger = connectTimeout, true, &mysql.NopLogger{}
	// Ignoring an option such as ssl-mode would connect less safely than was asked.
	if options.Del("tls"); len(options) > 0 {
		return nil, errors.New("the only option is tls")
	}
	connector, err := mysql.NewConnector(settings)
	if err != nil {
		return nil, err
	}
	db.DB = sql.OpenDB(connector)
	return db, nil
}
