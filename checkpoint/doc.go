// Package checkpoint keeps a workspace's timeline, so that any change can be
// taken back. Start with Open, then Store.Record to write the timeline,
// Store.Marks to read it, and Store.Plan and Store.Rollback to go back.
// docs/storage.md gives the format and the order of writes.
package checkpoint
