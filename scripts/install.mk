# The manual, installation and packages. The Makefile includes this.

VERSION := $(shell sed -n 's/.*FABMARK_VERSION "\(.*\)"/\1/p' common/base/version.h)
RELEASE := fabmark-$(VERSION)

# The files keep their names in a folder of their own, where fabmark looks for the programs.
PREFIXED := $(notdir $(PROGRAMS)) runfabtests.sh
COMMANDS := $(addprefix $(PROGRAM_PREFIX),$(PREFIXED)) fabmark
PROGRAM_PAGES := $(patsubst $(BUILD)/bin/%,$(BUILD)/man/%.1,$(PROGRAMS)) $(BUILD)/man/fabmark.1
TOPIC_PAGES := $(patsubst man/%.md,$(BUILD)/man/%,$(wildcard man/*.7.md))
COMPLETIONS := share/bash-completion/completions

.PHONY: man install uninstall dist deb

man: $(PROGRAM_PAGES) $(TOPIC_PAGES)

# The summary is the first line of the help that is no usage.
$(BUILD)/man/%.1: $(BUILD)/bin/% man/program.h2m
	@mkdir -p $(@D)
	@echo "MAN $@"
	@help2man --no-info --include man/program.h2m -o $@ \
		--name "$$($< --help | grep -v '^Usage:\|^  or:\|^$$' | sed -n '1s/\.$$//p')" $<

$(BUILD)/man/%.7: man/%.7.md
	@mkdir -p $(@D)
	@echo "MAN $@"
	@lowdown -s -Tman --parse-no-intraemph --parse-no-super -M title=$* -M section=7 \
		-M source=fabmark -o $@ $<

install uninstall: export TOP := $(DESTDIR)$(PREFIX)

install: all man
	@for name in $(COMMANDS); do \
		test -e "$$TOP/bin/$$name" || continue; \
		case $$(readlink "$$TOP/bin/$$name") in ../libexec/fabmark/*) continue;; esac; \
		echo "$$TOP/bin/$$name is not fabmark's; install beside it with PROGRAM_PREFIX=fm_" >&2; \
		exit 1; \
	done
	install -d "$$TOP/bin" "$$TOP/$(COMPLETIONS)"
	@install -D -m 755 -t "$$TOP/libexec/fabmark" $(PROGRAMS) $(SCRIPTS)
	@install -D -m 644 -t "$$TOP/share/man/man7" $(TOPIC_PAGES)
	@install -D -m 644 -t "$$TOP/share/man/man1" $(BUILD)/man/fabmark.1
	@install -m 644 scripts/completion.bash "$$TOP/$(COMPLETIONS)/fabmark"
	@ln -sf ../libexec/fabmark/fabmark "$$TOP/bin/fabmark"
	@set -e; for name in $(PREFIXED); do \
		ln -sf ../libexec/fabmark/$$name "$$TOP/bin/$(PROGRAM_PREFIX)$$name"; \
		ln -sf fabmark "$$TOP/$(COMPLETIONS)/$(PROGRAM_PREFIX)$$name"; \
	done
	@set -e; for name in $(notdir $(PROGRAMS)); do \
		install -m 644 $(BUILD)/man/$$name.1 "$$TOP/share/man/man1/$(PROGRAM_PREFIX)$$name.1"; \
	done
	@echo '.so man7/fabmark-conform.7' >"$$TOP/share/man/man1/$(PROGRAM_PREFIX)runfabtests.sh.1"

# A name in bin that does not lead to fabmark's folder is someone else's, such as fabtests'.
uninstall:
	@set -e; for name in $(COMMANDS); do \
		case $$(readlink "$$TOP/bin/$$name") in ../libexec/fabmark/*) \
			rm -f "$$TOP/bin/$$name" "$$TOP/share/man/man1/$$name.1" "$$TOP/$(COMPLETIONS)/$$name";; \
		esac; \
	done
	@for page in $(notdir $(TOPIC_PAGES)); do rm -f "$$TOP/share/man/man7/$$page"; done
	rm -rf "$$TOP/libexec/fabmark"

dist:
	@mkdir -p $(BUILD)
	git archive --prefix=$(RELEASE)/ -o $(BUILD)/$(RELEASE).tar.gz HEAD

deb: dist
	@scripts/setup build package
	rm -rf $(BUILD)/deb && mkdir $(BUILD)/deb && tar -C $(BUILD)/deb -xf $(BUILD)/$(RELEASE).tar.gz
	cd $(BUILD)/deb/$(RELEASE) && MAKEFLAGS= PROGRAM_PREFIX=$(PROGRAM_PREFIX) dpkg-buildpackage -b --no-sign
	mv $(BUILD)/deb/fabmark_*.deb $(BUILD)
