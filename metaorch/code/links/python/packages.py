"""What is commonly known about packages from outside the project."""

import re
import sys

# Besides ours: what older and newer versions have, and what only a type checker sees.
_ELSEWHERE = """
__main__ __builtin__ _typeshed aifc annotationlib asynchat asyncore audioop binhex cgi cgitb chunk compression
crypt distutils formatter imghdr imp lib2to3 mailcap msilib nis nntplib ossaudiodev pipes profiling smtpd sndhdr
spwd sunau telnetlib test uu xdrlib BaseHTTPServer ConfigParser Cookie HTMLParser Queue SimpleHTTPServer
SocketServer StringIO Tkinter cPickle cStringIO cookielib httplib urllib2 urlparse xmlrpclib
__pypy__ _testcapi
"""
STANDARD = sys.stdlib_module_names | set(_ELSEWHERE.split())
# What an environment for building or testing has without being asked.
AT_HAND = frozenset({"setuptools", "pkg_resources", "pip", "wheel", "pytest", "_pytest", "typing_extensions"})

# A distribution, and what can be imported once it is installed, apart from its own name. Entries chain.
_TABLE = """
aiohttp: multidict yarl attr attrs aiosignal frozenlist | alembic: sqlalchemy mako | anthropic: httpx pydantic
anyio: sniffio idna | apache_airflow: airflow | attrs: attr | bcrypt: | beautifulsoup4: bs4 soupsieve
biopython: bio numpy | boto3: botocore s3transfer | botocore: jmespath dateutil urllib3
celery: kombu billiard vine click dateutil
cffi: pycparser | click: colorama | cryptography: cffi | cython: pyximport | django: asgiref sqlparse
djangorestframework: rest_framework django | djangorestframework_simplejwt: rest_framework_simplejwt jwt
django_cors_headers: corsheaders | django_filter: django_filters | dnspython: dns | factory_boy: factory faker
faker: dateutil | fastapi: starlette pydantic uvicorn jinja2 httpx | flask: werkzeug jinja2 click itsdangerous blinker
flask_sqlalchemy: flask sqlalchemy | flask_migrate: alembic flask_sqlalchemy | freezegun: dateutil
gitpython: git gitdb | grpcio: grpc | grpcio_tools: grpc_tools grpcio protobuf | gunicorn: packaging
httpx: httpcore anyio certifi idna h11 | hypothesis: sortedcontainers attrs | ipython: traitlets pygments prompt_toolkit
jinja2: markupsafe | jsonschema: attrs referencing | lxml: | markdown: | markdown_it_py: markdown_it mdurl
matplotlib: mpl_toolkits pylab numpy pil cycler dateutil pyparsing packaging | mock: | mysqlclient: mysqldb | numpy:
openai: httpx pydantic tqdm | opencv_python: cv2 numpy | opencv_python_headless: cv2 numpy
opencv_contrib_python: cv2 numpy | openpyxl: | packaging: | pandas: numpy dateutil pytz | pillow: pil
protobuf: google | psutil: | psycopg: | psycopg2: | psycopg2_binary: psycopg2 | pycryptodome: crypto
pycryptodomex: cryptodome | pydantic: pydantic_core annotated_types | pydantic_settings: pydantic dotenv | pygame:
pygithub: github requests | pygments: | pygobject: gi cairo | pyjwt: jwt | pymongo: bson gridfs dns | pymupdf: fitz
pynacl: nacl cffi | pyopenssl: openssl cryptography | pyserial: serial | pysocks: socks | pytest: pluggy packaging py
python_dateutil: dateutil six | python_dotenv: dotenv | python_multipart: multipart | pytz: | pyyaml: yaml | pyzmq: zmq
pywin32: win32api win32con win32com win32file pywintypes pythoncom | redis: | regex:
requests: urllib3 certifi idna charset_normalizer | rich: pygments markdown_it | scikit_image: skimage scipy pil
scikit_learn: sklearn scipy joblib | scipy: numpy | seaborn: matplotlib pandas | selenium: urllib3 | six:
sphinx: docutils jinja2 pygments babel requests packaging | sqlalchemy: greenlet | sqlmodel: sqlalchemy pydantic
starlette: anyio | tensorflow: keras numpy protobuf | toml: | tomli: | torch: numpy sympy networkx jinja2 | tornado:
tqdm: | twisted: zope attrs | typer: click rich | uvicorn: click h11 | websocket_client: websocket | wxpython: wx
"""
BRINGS = {name: tuple(brought.split()) for name, brought in re.findall(r"(\w+):([\w ]*)", _TABLE)}
WELL_KNOWN = frozenset(BRINGS) | {name for brought in BRINGS.values() for name in brought} | AT_HAND
# Run rather than imported, so they explain no import.
TOOLS = re.compile(
    r"(?:pytest|types|sphinx\w*|flake8|mkdocs\w*|tox|mypy|poetry|flit|pdm|setuptools|hatch\w*)(?:_\w+)?|\w+_stubs|"
    r"ruff|black|isort|pylint|pyright|coverage|pre_commit|build|twine|wheel|pip|uv|nox|bandit|python|typing_extensions"
)
