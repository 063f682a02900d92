//go:build linux

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/user"
	"slices"
	"strconv"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"belay/approval"
	"belay/approval/enrol"
	"belay/approval/totp"
	"belay/approval/webauthn"
	"belay/policy"
	"belay/settings"
	"belay/supervisor"
	"belay/supervisor/audit"
	"belay/supervisor/event"
)

const (
	// touchPatience is how long a page waits for a security key.
	touchPatience = 5 * time.Minute
	// enrolTries is how many codes may be tried against a new secret.
	enrolTries = 3
)

// auth is what the verbs of `belay auth` share.
type auth struct {
	*approval.Factors
	place    settings.Place
	enrolled enrol.Enrolments
	// talk takes the dialogue, and out what is worth keeping.
	talk, out io.Writer
	in        *bufio.Reader
}

func (a *auth) open() (err error) {
	if a.place, err = settings.Find("."); err != nil {
		return err
	}
	a.Factors, a.in = supervisor.Factors(a.place.Dirs, a.place.Settings.Approval), bufio.NewReader(os.Stdin)
	a.enrolled, err = a.Store.Read()
	return err
}

func authCommand() *cobra.Command {
	a := &auth{}
	verb := func(use, short string, args int, do func(args []string) error) *cobra.Command {
		return &cobra.Command{Use: use, Short: short, Args: cobra.ExactArgs(args), RunE: func(cmd *cobra.Command, args []string) error {
			a.talk, a.out = cmd.ErrOrStderr(), cmd.OutOrStdout()
			if err := a.open(); err != nil {
				return err
			}
			defer a.Keys.Close()
			return do(args)
		}}
	}
	var name, role string
	key := verb("webauthn", "Add a security key", 0, func([]string) error { return a.enrolKey(name) })
	apiKey := verb("api-key", "Make a key for the API, and print it", 0, func([]string) error { return a.enrolAPIKey(name, enrol.Role(role)) })
	for _, cmd := range []*cobra.Command{key, apiKey} {
		cmd.Flags().StringVar(&name, "name", "", "the key's `name` in lists and logs")
	}
	apiKey.Flags().StringVar(&role, "role", "", "what the key may do: `agent|approver|admin`")
	enroll := group("enroll", "Add a factor, or a key for the API",
		verb("totp", "Add an authenticator app, in place of any other", 0, func([]string) error { return a.enrolApp() }), key, apiKey)
	enroll.Aliases = []string{"enrol"}
	return group("auth", "Enrol the factors that prove an approval is yours", enroll,
		listing("List what is enrolled", "nothing is enrolled: start with belay auth enroll totp", a.list, printEnrolments),
		verb("remove NAME", "Remove a factor, or a key for the API", 1, func(args []string) error { return a.remove(args[0]) }))
}

// enrolment is one row of the list.
type enrolment struct {
	Name     string     `json:"name"`
	Kind     string     `json:"kind"`
	Added    time.Time  `json:"added"`
	Role     enrol.Role `json:"role,omitempty"`
	Recovery *int       `json:"recovery_codes,omitempty"`
}

func (a *auth) list() (rows []enrolment, err error) {
	err = a.open()
	if app := a.enrolled.TOTP; app != nil {
		rows = append(rows, enrolment{Name: "totp", Kind: "totp", Added: app.Added, Recovery: new(len(app.Recovery))})
	}
	for _, key := range a.enrolled.Keys {
		rows = append(rows, enrolment{Name: key.Name, Kind: "webauthn", Added: key.Added})
	}
	for _, key := range a.enrolled.APIKeys {
		rows = append(rows, enrolment{Name: key.Name, Kind: "api-key", Added: key.Added, Role: key.Role})
	}
	return rows, err
}

func printEnrolments(w io.Writer, rows []enrolment) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tKIND\tADDED\t")
	for _, row := range rows {
		note := string(row.Role)
		if row.Recovery != nil {
			note = fmt.Sprintf("recovery codes left: %d", *row.Recovery)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", event.Printable(row.Name), row.Kind, row.Added.Local().Format(time.DateOnly), event.Printable(note))
	}
	return table.Flush()
}

// authorise has the user prove the strongest factor that is enrolled, for a
// change that what describes, and logs the outcome before anything changes.
func (a *auth) authorise(what string) (err error) {
	started := time.Now()
	e := event.Event{Kind: event.KindPolicy, Op: "auth", Target: "asked to " + what, Factor: a.enrolled.Strongest(), Approver: approval.Local("terminal")}
	switch e.Factor {
	case policy.FactorWebAuthn:
		fmt.Fprintf(a.talk, "To %s, first use a key that is enrolled.\n", what)
		e.Credential, err = a.touch(webauthn.Ceremony{Page: webauthn.Page{Title: "Change how approvals are proved?", Subject: what}})
	case policy.FactorTOTP:
		fmt.Fprintf(a.talk, "To %s, first use the app that is enrolled.\n", what)
		var code string
		if code, err = readAnswer(a.talk, a.in, askForCode); err == nil {
			e.Credential, err = a.App.Check(code)
		}
	default:
	}
	e.Decision, e.Approval, e.WaitedMS = policy.Allow, string(approval.Approved), time.Since(started).Milliseconds()
	if err != nil {
		e.Decision, e.Approval, e.Reason = policy.Deny, string(approval.Refused), err.Error()
	}
	return errors.Join(err, audit.Record(a.place, e))
}

// touch holds a ceremony, and returns the name of the key that was touched.
func (a *auth) touch(c webauthn.Ceremony) (string, error) {
	c.Page.Deadline = time.Now().Add(touchPatience)
	ctx, cancel := context.WithDeadline(context.Background(), c.Page.Deadline)
	defer cancel()
	touched := make(chan string, 1)
	c.Done = func(key string) error { touched <- key; return nil }
	c.Refuse = func() error { cancel(); return nil }
	link, err := a.Keys.Open(ctx, c)
	if err != nil {
		return "", err
	}
	offerKeyLink(a.talk, link, a.place.Workspace)
	select {
	case key := <-touched:
		return key, nil
	case <-ctx.Done():
		return "", errors.New("no key was touched, so nothing has changed")
	}
}

func (a *auth) enrolApp() error {
	if err := a.authorise("add an authenticator app"); err != nil {
		return err
	}
	account, _ := os.Hostname()
	if me, err := user.Current(); err == nil {
		account = me.Username + "@" + account
	}
	offer, err := totp.NewOffer(account)
	if err != nil {
		return err
	}
	picture, err := offer.QR()
	if err != nil {
		return err
	}
	fmt.Fprintf(a.talk, "%sScan this with your app, or type in the secret %s\n", picture, offer.Secret)
	var done totp.Enrolled
	for try := 1; ; try++ {
		var code string
		if code, err = readAnswer(a.talk, a.in, "Code from the app:"); err == nil {
			done, err = a.App.Enrol(offer, code)
		}
		if err == nil {
			break
		}
		if !errors.Is(err, totp.ErrWrong) {
			return err
		}
		if try == enrolTries {
			return errors.New("wrong code, so nothing has changed\nhint: check that this machine's clock and your phone's are right")
		}
		fmt.Fprintln(a.talk, "Wrong code.")
	}
	if done.Fallback != nil {
		fmt.Fprintf(a.talk, "belay: warning: no keyring could be used (%s), so the secret is in a file that only you can read\n", event.Printable(done.Fallback.Error()))
	}
	fmt.Fprintln(a.talk, "Enrolled. Each of these recovery codes works once in place of a code.\nKeep them outside your projects: they are not shown again.")
	for _, code := range done.Recovery {
		if _, err := fmt.Fprintln(a.out, " ", code); err != nil {
			return err
		}
	}
	return nil
}

// freeName is the name given, or else the first of stem-1, stem-2… that is free.
func (a *auth) freeName(name, stem string) (string, error) {
	for n := 1; name == ""; n++ {
		if each := stem + "-" + strconv.Itoa(n); !slices.Contains(a.enrolled.Names(), each) {
			name = each
		}
	}
	return name, a.enrolled.CheckName(name)
}

func (a *auth) enrolKey(name string) error {
	name, err := a.freeName(name, "key")
	if err == nil {
		err = a.authorise("add the security key " + name)
	}
	if err == nil {
		_, err = a.touch(webauthn.Ceremony{Enrol: name, Page: webauthn.Page{
			Title: "Add a security key", Subject: name, Facts: []webauthn.Fact{{Label: "For", Text: "approving what your agents ask to do"}},
		}})
	}
	if err == nil {
		_, err = fmt.Fprintln(a.out, "enrolled", name)
	}
	return err
}

func (a *auth) enrolAPIKey(name string, role enrol.Role) error {
	if err := role.Check(); err != nil {
		return err
	}
	name, err := a.freeName(name, string(role))
	if err == nil {
		err = a.authorise(fmt.Sprintf("add the API key %s, with the role %s", name, role))
	}
	if err != nil {
		return err
	}
	key, err := a.Store.AddAPIKey(name, role)
	if err == nil {
		fmt.Fprintf(a.talk, "This is the key %s. Only its hash is kept, so it is not shown again.\n", name)
		_, err = fmt.Fprintln(a.out, key)
	}
	return err
}

func (a *auth) remove(name string) error {
	if !slices.Contains(a.enrolled.Names(), name) {
		return fmt.Errorf("nothing is enrolled as %q\nhint: belay auth list shows the names", name)
	}
	err := a.authorise("remove " + name)
	switch {
	case err != nil:
	case name == string(policy.FactorTOTP):
		err = a.App.Remove()
	default:
		err = a.Store.RemoveKey(name)
	}
	if err == nil {
		_, err = fmt.Fprintln(a.out, "removed", name)
	}
	return err
}
