#include "shared/messages.h"

int main(int argc, char **argv)
{
	return messages_main("fi_msg", "Messages on connected endpoints", "msg", argc, argv);
}
