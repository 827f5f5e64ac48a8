name: shop
description: Clearance's components inside a program of your own.
runtime: python
