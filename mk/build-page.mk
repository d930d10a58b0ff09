# The page of `symctl export --format html`, whose files the assembler embeds in symctl.

PAGE := client/cli/export/page

$(BUILD)/obj/client/cli/export/html.o: $(addprefix $(PAGE)/page.,html css js)
# Link-time optimization could part the embedded texts from the code that names them.
$(BUILD)/obj/client/cli/export/html.o: PROGRAM_FLAGS += -fno-lto

.PHONY: lint-page
lint: lint-page
# A Node.js that is not Debian's does not look where Debian keeps the parts of eslint.
lint-page: | $(AFTER_DEPS)
	NODE_PATH=/usr/share/nodejs:/usr/lib/nodejs eslint --format unix $(PAGE)/page.js
