#pragma once

#define FABMARK_VERSION "0.1.0"
