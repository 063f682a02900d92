// Package assets holds the data that is built into belay: profiles, rules, patterns and prices.
package assets
