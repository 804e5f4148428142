/* The commands of the pages that need an engine. tests/unit/docs_test.c has the rules. */
#include "tests/manual/manual.h"

int main(void)
{
	return test_pages(false);
}
